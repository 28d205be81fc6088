from t3a_cli.main import main

main()
