"""Networks, losses, fitting and inference: the only importer of Keras and TensorFlow."""
