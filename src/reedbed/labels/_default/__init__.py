"""The default repair. `method` runs the stages, and is the place to start reading.

copies, missing   prepare the features
evidence          held-out votes for each row, from all the columns and from each half
fitting           the noise matrix (anchors, noise) and the class probabilities
                  (logits, calibration), fitted in turn
signs, judge      whether each disagreement is a flip or overlap
beliefs           the same, in the light of the rows that the user has verified
decision          which labels change
groups            captures that are wrong as a whole
"""
