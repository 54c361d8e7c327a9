features: {scales: 2}
