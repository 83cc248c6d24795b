# Plan, collect, cut, paste, train and score, as the in-hand paper does.
_target_: inhand.shared.recipes.tubes.recipe.TubesRecipe
