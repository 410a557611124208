a_secret:
    !!merge <<:
        "n": ENC[AES256_GCM,data:6A==,iv:vNVmRcJhDC8I3rTiTqJ6ZTQb05ubi3THFY/Wr/5a7O8=,tag:y7BhxBglPvyilNcG7Lvs3g==,type:int]
    list:
        - ENC[AES256_GCM,data:kA+8Dcc=,iv:619grVgxKGVcJEhKAiptxXOpkcgTgW0p2DK8n+Zn6a8=,tag:lQbaBg2akLZ+wRXbffpGNg==,type:comment]
        - ENC[AES256_GCM,data:uUtqLA==,iv:XmwDnx72Ywmj1ntyizYHvoLLci9FVxHYcEetzwxEbmI=,tag:5QAIQ6DYYXTUcR1HW27xUg==,type:bool]
        - ENC[AES256_GCM,data:ZDbQ,iv:Snoe+yII6W3A1mBegohABaaIHdaDvU5TfiuYY1G3P9c=,tag:Oso6Azn8vhmWi9W6WZPTYA==,type:float]
plain:
    - x
    - 3
b_secret: ENC[AES256_GCM,data:lKNB6q0/,iv:fx5DzsApPdCl9E6kCzRmbPJBkBA0a+5m8D4zTO+nWCE=,tag:bJk5p6FQcTPMNNz7b9Y9Yg==,type:str]
sops:
    age: [{recipient: unused, enc: unused}]
    encrypted_regex: _secret$
    lastmodified: "2026-12-31T13:08:23Z"
    mac: ENC[AES256_GCM,data:6xx9ureaXCRIHDD5gRO0WWZ0MYIgUd5FJhZVaJDuiRJIbXwBiKnr1Xiwrq+s8sDs9rZJ+/l1rp8OMyEl4oU31spf15EkU6OwoVIEB7bwhwc7HpA+5xPvUYRQ1yX4wEsqmOoyWQw3kTCsAQMO8lZjs4UyAOs9Do2sxoP+NCY7j64=,iv:JFdSdUS4Ayeg74dzJQsAOVzKinnRwQ0xGIvQvlZeNhE=,tag:rCChNuhyb0nAIvUL5KssDw==,type:str]
    version: 3.13.1
