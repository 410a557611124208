workers: 1
port: 5432
cachePassword: canary-Cache7
adminPassword: canary-Admin7
# Adds passwords that no patch can take out.
leaks: false
