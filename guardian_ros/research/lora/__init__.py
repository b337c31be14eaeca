"""The method `lora`: Guardian's fine-tuning (Pacaud et al., arXiv 2512.01946)."""
