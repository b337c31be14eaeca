"""The judges that ask a vision-language model."""
