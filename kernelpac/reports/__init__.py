"""Figures and HTML. They show a certificate and never compute one."""
