"""The shop's manual, served inside the portal. Its chapters are the Markdown files of each language's folder."""
