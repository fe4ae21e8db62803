apiVersion: v2
name: console
description: A web page for the hub
version: 1.0.0
