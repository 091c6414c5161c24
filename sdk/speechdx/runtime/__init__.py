"""Inference on the CPU, WebGPU, CUDA or TensorRT, and selection of the fastest device."""
