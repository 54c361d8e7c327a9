mirror: false
