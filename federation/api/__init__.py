"""The vocabulary that every layer shares: API models, CRDs, quantities and selectors."""
