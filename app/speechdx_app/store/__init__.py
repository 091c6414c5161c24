"""Patients and visits, stored in one private directory."""
