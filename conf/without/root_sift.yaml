projection: {root: false}
