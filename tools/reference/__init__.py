"""Write the command and library references from the code: python -m tools.reference"""
