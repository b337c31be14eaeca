"""Installs the part that needs no ROS. colcon builds the whole package from CMakeLists.txt."""

import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "guardian_ros/__init__.py").read_text())[0]

# Everything that exports and runs a model but ONNX Runtime, whose build depends on the machine.
ONNX = [
    "onnx>=1.17",
    "ml_dtypes",
    "tokenizers>=0.20,<1",  # 1.0 has another API, and transformers does not take it yet.
    "huggingface_hub>=0.26",
    "safetensors",
]
# These wheels link CUDA 12 and TensorRT 10. From 1.27 on, ONNX Runtime no longer asks TensorRT 10
# for a strongly typed network, so the precision in our files would not hold.
TENSORRT = ["onnxruntime-gpu[cuda,cudnn]>=1.22,<1.27", "tensorrt-cu12>=10.9,<11"]
# From 2.11 on, PyPI's torch brings CUDA 13's cuDNN, which overwrites the files of CUDA 12's. It is
# held here, because an extra cannot limit a package that only another extra asks for.
CUDA_12_TORCH = ["torch>=2.7,<2.11"]
TEACH = ["torch>=2.6", "onnxscript"]

setup(
    name="guardian_ros",
    version=VERSION,
    description="Tells a robot whether each step worked, why, and what to do next",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["guardian_ros*"]),
    package_data={
        "": ["py.typed", "*.jinja", "*.yaml", "*/*.jinja", "*/*.css", "*/*.js", "*/*.xml"],
        "guardian_ros.console": ["static/*"],
        "guardian_ros.judges": ["cell/*"],
    },
    install_requires=[
        "numpy>=1.24",
        "pillow>=10.1",
        "av>=15",
        "jinja2>=3.1",
        "pyyaml",
        "openai>=1.40",
        "psutil",
        "filelock",
        "cachetools",
        "prometheus_client>=0.20",
        "tqdm",
        "scikit-learn>=1.2",
        "scipy>=1.9",
        "threadpoolctl>=3",
    ],
    extras_require={
        "cpu": [*ONNX, "onnxruntime>=1.22"],
        "gpu": [*ONNX, *TENSORRT, *CUDA_12_TORCH, "transformers>=5"],
        "jetson": [*ONNX, "transformers>=5"],
        "torch": [*TEACH, "transformers>=5", "accelerate", "peft"],
        "teach": TEACH,
        "datasets": [
            "rosbags>=0.11",
            "pyarrow",
            "opencv-python-headless; platform_machine != 'aarch64'",
        ],
        "console": ["fastapi>=0.110", "uvicorn>=0.29"],
        "sim": ["mujoco>=3.2"],
        "gymnasium": ["gymnasium>=1.0"],
        "trees": ["py_trees>=2.2"],
    },
    entry_points={"console_scripts": ["guardian = guardian_ros.cli.main:main"]},
)
