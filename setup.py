"""Installs `weights/` inside the package. All else is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["keras_srnet*"]), "keras_srnet.weights"],
    package_dir={"keras_srnet.weights": "weights"},
    package_data={
        "keras_srnet": ["py.typed"],
        "keras_srnet.weights": ["*.md", "*.npz", "*.tflite"],
    },
    py_modules=["srnet_launcher"],
)
