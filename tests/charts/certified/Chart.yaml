apiVersion: v2
name: certified
description: Gets a CA, a webhook's certificate and a client's certificate from cert-manager.
version: 1.0.0
