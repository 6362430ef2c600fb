"""Train the judge of the default label repair: python -m tools.train_judge"""
