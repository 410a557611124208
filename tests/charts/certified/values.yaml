port: 443
client: reporter
