"""Decides what a result may claim: rejections, provisional marks, finding, ranges and outcome.

Screening, training and external validation all decide here. Reports only format the decision.
"""
