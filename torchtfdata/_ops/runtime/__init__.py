"""What scripts ask of TensorFlow's runtime, answered as on a machine with no accelerator."""
