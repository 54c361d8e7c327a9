projection: {positions: 0}
