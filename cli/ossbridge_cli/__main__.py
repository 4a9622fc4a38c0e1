from ossbridge_cli.main import main

main(prog_name="ossbridge")
