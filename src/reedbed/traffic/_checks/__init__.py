"""What would a reader of a published capture learn about the original?"""
