value: "1"
token: false
