"""Int8 TFLite models, computed with the arithmetic of TFLite Micro."""
