"""Runs a torch model's calls in ONNX Runtime or OpenVINO.

`advise.helpers` joins these files into the one that users are handed, so what is measured is what
they get. They keep to Python 3.9, and import nothing else of corewise's.
"""
