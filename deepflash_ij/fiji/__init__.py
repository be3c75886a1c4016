"""ImageJ in this process: the only importer of imagej, scyjava and jpype."""
