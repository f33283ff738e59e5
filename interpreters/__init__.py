"""The bundled interpreters, one module for each family of workloads."""
