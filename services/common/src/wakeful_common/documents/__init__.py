"""Reads the text of PDF, docx and Markdown documents, and cuts it into passages."""
