apiVersion: v2
name: reports
description: A custom resource, and no Deployment
version: 1.0.0
