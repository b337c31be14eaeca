"""The method `lora`."""
