"""TensorFlow's names that are not offered. They can be named and can describe a model, but never compute.

Real modules define models beside their input pipeline, and must import all the same.
"""
