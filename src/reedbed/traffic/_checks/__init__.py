"""The audit's tests: what would a reader of a published file learn about the original?

`headers` needs two captures. `quick` and `snippets` look for the source's own packets.
`classifiers` and `informed` learn to recognise its model. `utility` measures what is kept.
"""
