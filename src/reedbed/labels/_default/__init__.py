"""The default repair. `method` runs the stages, and is the place to start reading.

copies, missing      prepare the features
dataset              held-out votes for each row
fitting              the noise matrix (anchors, noise, routes) and the class probabilities
                     (logits, calibration), fitted in turn
feature_dependent    the cases that no noise matrix fits
decision             which labels change
groups               captures that are wrong as a whole
"""
