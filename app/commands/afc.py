import typer

afc = typer.Typer()
