"""Complete, consistent headers for the packets of a disguised trace.

`learning.learn_headers` reduces a donor's capture to a `HeaderModel`: one anonymous header template
for each packet. `synthesis.synthesize` gives each packet of a disguised trace the template of the
donor packet that it imitates, joins the packets into conversations, and invents every address and
counter. No header field comes from the device that is being hidden.
"""
