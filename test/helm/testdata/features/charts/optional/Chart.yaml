apiVersion: v2
name: optional
version: 1.0.0
