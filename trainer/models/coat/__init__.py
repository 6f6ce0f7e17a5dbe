"""COAT: cascade transformers that find and describe people in whole frames."""
