global: {region: default, tier: gold}
tags: {extras: false}
first: {enabled: true, color: red}
second: {color: green}
optional: {enabled: false}
replicas: 1
big: 21600000
huge: 9007199254740993
fraction: 0.25
octal: 0644
word: "yes"
removed: {a: 1, b: 2}
defaultNull: null
list: [1, 2, 3]
greeting: "hello from {{ .Release.Name }} in {{ .Values.global.region }}"
