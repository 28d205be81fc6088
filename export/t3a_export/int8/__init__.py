"""Static int8: plan which nodes become integer, observe real pictures, round the weights, and write a QDQ graph."""

from t3a_export.int8.sensitivity import to_int8

__all__ = ["to_int8"]
