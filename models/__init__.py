"""Networks, losses, metrics, training and fine-tuning."""
