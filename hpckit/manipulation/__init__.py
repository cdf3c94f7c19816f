"""The features and keyframes of FARPLS (Lyu et al.), for a robot that moves an object."""
