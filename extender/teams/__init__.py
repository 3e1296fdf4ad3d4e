"""Teams: how they nest, what each uses, and how much it has used lately."""
