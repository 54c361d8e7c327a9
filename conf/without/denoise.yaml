svm: {denoise: 0}
