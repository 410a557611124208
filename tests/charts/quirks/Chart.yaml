apiVersion: v2
name: quirks
description: One example of each way in which public charts make secrets that are hard to take over.
version: 1.0.0
