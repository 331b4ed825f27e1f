"""Aligners, which assign a recording's frames to mixture components or HMM states and sum them into statistics."""
