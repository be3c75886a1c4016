"""What the scripts of Plugins > DeepFLaSH share. `deepflash-ij install-fiji` copies it to Fiji's jars/Lib."""
