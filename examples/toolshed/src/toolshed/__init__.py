"""Loans, fees and reminders for a neighbourhood tool library."""
