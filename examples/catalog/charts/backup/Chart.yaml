apiVersion: v2
name: backup
description: Settings in a namespace of their own
version: 1.0.0
