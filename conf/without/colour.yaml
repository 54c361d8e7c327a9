colour: null
