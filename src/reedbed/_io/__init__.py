"""Tables in and out, whole-or-nothing output, and stored models.

`read` tells a file's format and has a reader in `formats` give a `Table`, which turns cells into
numbers and times on request. `readings` goes on to one row a sensor reading. All guessing is in
`infer`. `write` and `stored` write through `outputs`.
"""
