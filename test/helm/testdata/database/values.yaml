adminPassword: ""
