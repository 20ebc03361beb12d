"""Users' files: reading them, encoding their columns, and the model that holds both steps."""
