"""What users see and type: views, the `%%kernel` magic, the command and the server extension."""
