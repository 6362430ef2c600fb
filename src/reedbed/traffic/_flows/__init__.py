"""Whole, believable packets for a disguised trace, in the header habits of its donor.

`learn_habits` reduces a donor's packets to anonymous habits. `weave` gives each packet of a trace
the habit of the donor packet that it imitates, joins the packets into conversations, and invents
every address and counter.
"""
